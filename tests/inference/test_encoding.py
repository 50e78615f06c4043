import threading
from contextlib import closing

import numpy as np
import pytest
import torch

from mmreswvl.errors import InputError
from mmreswvl.inference.encoding import each_in_batches, in_batches


@pytest.fixture(params=[1, 3])
def cores(request):
    before, threads = torch.get_num_threads(), threading.active_count()
    torch.set_num_threads(request.param)
    yield request.param
    assert (torch.get_num_threads(), threading.active_count()) == (request.param, threads)
    torch.set_num_threads(before)


def numbers(count, then=None):
    yield from np.arange(count)[:, None]
    if then:
        raise then


@pytest.mark.parametrize("on_cpu", [True, False])
def test_each_sequence_gets_its_own_outputs_and_its_own_error(cores, on_cpu):
    lengths = np.random.default_rng(cores).integers(0, 300, 12) * (np.arange(12) % 4 > 0)
    faults = [InputError(f"case {n}") if n % 5 == 2 else None for n in range(12)]
    sequences = map(numbers, lengths, faults)
    with closing(each_in_batches(torch.neg, sequences, on_cpu)) as outputs:
        for length, fault, batches in zip(lengths, faults, outputs, strict=True):
            if fault:
                with pytest.raises(InputError, match=f"^{fault}$"):
                    list(batches)
            else:
                assert [int(row) for batch in batches for row in batch] == [*range(0, -length, -1)]


def test_the_next_case_is_under_way_before_the_last_one_ends(cores):
    later = numbers(10_000)
    with closing(each_in_batches(torch.neg, [numbers(50), later], True)) as outputs:
        assert len(torch.cat(list(next(outputs)))) == 50
    assert 0 < next(later) <= 8 * cores + 4


def test_all_cores_encode_at_once_and_none_shares_its_batch(cores):
    together = threading.Barrier(cores, timeout=30)

    def encode(batch):
        together.wait()
        return torch.tensor([torch.get_num_threads()])

    assert torch.cat(list(in_batches(encode, numbers(4 * cores), True))).tolist() == [1] * cores
