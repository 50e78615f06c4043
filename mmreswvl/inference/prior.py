"""What the training labels say about the order and the durations of phases.

A hidden Markov model in which a phase is a short chain of stages. Passing through several stages
takes a time that gathers around the phase's usual duration, at a cost that stays linear.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mmreswvl.errors import InputError
from mmreswvl.evaluation import find_runs, strict_scores
from mmreswvl.evaluation.strict import confusion

_MAX_STAGES = 4
# Added to all evidence, so that no second can rule a phase out and one-hot input works.
_FLOOR = 0.005
# The share of recordings that may begin anywhere in an operation, as clips do.
_ANY_START = 0.1
# In tuning, each change of phase costs as much as this many wrong seconds.
_CHANGE_COST_S = 2
_WEIGHTS = (0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 4.0)
_SURPRISES = (1e-4, 1e-8, 1e-16, 1e-32)
# Whatever validation favours, the clearest evidence must force an unseen change within this time,
# and must outweigh this many times the pull that ends an overlong phase.
_MAX_PATIENCE_S = 90
_MIN_HOLD = 3


class Trust(NamedTuple):
    """How far the model's probabilities count against the prior."""

    weight: float
    """The power to which they are raised. Neighbouring seconds repeat each other's mistakes."""
    surprise: float
    """The probability, each second, of a jump to any stage of any phase."""


@dataclass(frozen=True)
class WorkflowPrior:
    """Corrects per-second probabilities by the usual course of an operation. Build it with `fit`.

    `offline` serves `smooth` and `online` serves `filter`; None leaves the input unchanged.
    """

    first: list[float]
    """The share of operations that begin with each phase."""
    following: list[list[float]]
    """The share of a phase's visits (rows) that each phase follows; the rest end the operation."""
    mean_durations_s: list[float]
    stages: list[int]
    confusion: list[list[float]]
    """The share of a phase's seconds (rows) that the model takes for each phase."""
    offline: Trust | None
    online: Trust | None
    sample_rate: float = 1
    """Steps a second of the labels and probabilities. All else here is by the second."""

    @classmethod
    def fit(
        cls, labels: Iterable[np.ndarray], num_phases: int, sample_rate: float = 1
    ) -> "WorkflowPrior":
        """Learn from each video's (T,) labels. Steps with a negative label are passed over.

        The trusts are only a guess until `tune` has set them.
        """
        videos = [np.asarray(video, dtype=np.int64) for video in labels]
        runs = [find_runs(video[video >= 0]) for video in videos if (video >= 0).any()]
        if not runs:
            raise InputError("the workflow prior needs at least one labelled second")
        visited = np.concatenate([run.values for run in runs])
        if visited.max() >= num_phases:
            raise InputError(f"phase {visited.max()} is outside 0 to {num_phases - 1}")
        durations = np.concatenate([run.ends - run.starts for run in runs])
        changes = np.zeros((num_phases, num_phases))
        for run in runs:
            np.add.at(changes, (run.values[:-1], run.values[1:]), 1)
        visits = [durations[visited == phase] for phase in range(num_phases)]
        first = np.bincount([run.values[0] for run in runs], minlength=num_phases)
        return cls(
            first=(first / len(runs)).tolist(),
            following=(changes / [[max(len(each), 1)] for each in visits]).tolist(),
            mean_durations_s=[
                float((steps if len(steps) else durations).mean() / sample_rate) for steps in visits
            ],
            stages=[_count_stages(each) for each in visits],
            confusion=np.eye(num_phases).tolist(),
            offline=Trust(0.15, 1e-8),
            online=Trust(1.0, 1e-8),
            sample_rate=sample_rate,
        )

    def tune(
        self, probabilities: Sequence[np.ndarray], labels: Sequence[np.ndarray]
    ) -> "WorkflowPrior":
        """A copy fitted to a model's output on validation videos, (T, P), and their (T,) labels.

        It learns which phases the model confuses, and the trust that does best in each direction.
        A direction in which nothing beats the input without losing accuracy is switched off.
        """
        if list(map(len, probabilities)) != list(map(len, labels)):
            raise InputError("each validation video needs as many probabilities as labels")
        labelled = [index for index, truth in enumerate(labels) if np.any(np.asarray(truth) >= 0)]
        if not labelled:
            return replace(self, offline=None, online=None)
        videos = [self._checked(probabilities[index]) for index in labelled]
        truths = [np.asarray(labels[index], dtype=np.int64) for index in labelled]
        as_given = [video.argmax(-1) for video in videos]
        least_accuracy, least_merit = self._judge(as_given, truths)
        prior = replace(self, confusion=_confusion_shares(truths, as_given, len(self.stages)))

        trusts = self._candidates()
        filtered, smoothed = [], []
        for video in videos:
            evidence = prior._evidence(video, trusts)
            beliefs = prior._forward(evidence, trusts)
            filtered.append(prior._by_phase(beliefs).argmax(-1))
            prior._add_future(beliefs, evidence, trusts)
            smoothed.append(prior._by_phase(beliefs).argmax(-1))

        def best(outputs: list[np.ndarray]) -> Trust | None:
            chosen, chosen_merit = None, least_merit
            for index, trust in enumerate(trusts):
                accuracy, merit = self._judge([video[:, index] for video in outputs], truths)
                if accuracy >= least_accuracy and merit > chosen_merit:
                    chosen, chosen_merit = trust, merit
            return chosen

        return replace(prior, offline=best(smoothed), online=best(filtered))

    def smooth(self, probabilities: np.ndarray) -> np.ndarray:
        """(T, P) probabilities given the whole recording, the future included."""
        probabilities = self._checked(probabilities)
        if self.offline is None:
            return probabilities
        evidence = self._evidence(probabilities, [self.offline])
        beliefs = self._forward(evidence, [self.offline])
        self._add_future(beliefs, evidence, [self.offline])
        return self._by_phase(beliefs)[:, 0].astype(probabilities.dtype)

    def filter(self, probabilities: np.ndarray) -> np.ndarray:
        """(T, P) probabilities, each given the seconds up to its own."""
        probabilities = self._checked(probabilities)
        if self.online is None:
            return probabilities
        beliefs = self._forward(self._evidence(probabilities, [self.online]), [self.online])
        return self._by_phase(beliefs)[:, 0].astype(probabilities.dtype)

    def init_state(self) -> np.ndarray:
        """The state for a stream's first `step`: the probability of each stage."""
        state = np.full(len(self._phase_of), _ANY_START / len(self._phase_of))
        state[self._entries] += (1 - _ANY_START) * np.array(self.first)
        return state

    def step(self, probabilities: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`filter` for one second: (P,) probabilities and the next state, of the same size."""
        second = self._checked(np.asarray(probabilities)[None])
        if self.online is None:
            return second[0], state
        belief = self._observe(state, self._evidence(second, [self.online])[0, 0])
        expected = belief @ self._moves + self._surprises([self.online])[0]
        return self._by_phase(belief).astype(second.dtype), expected

    def to_dict(self) -> dict[str, Any]:
        """Plain Python values, for `from_dict`."""
        trusts = {"offline": self.offline, "online": self.online}
        return asdict(self) | {name: trust and trust._asdict() for name, trust in trusts.items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "WorkflowPrior":
        """The prior that `to_dict` described."""
        trusts = {name: values[name] and Trust(**values[name]) for name in ("offline", "online")}
        return cls(**{**values, **trusts})

    @cached_property
    def _phase_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.stages)), self.stages)

    @cached_property
    def _entries(self) -> np.ndarray:
        return np.cumsum(self.stages) - self.stages

    @cached_property
    def _moves(self) -> np.ndarray:
        """(S, S): the probability of going from one stage to another within a step."""
        rates = np.divide(self.stages, self.mean_durations_s) / self.sample_rate
        rates = np.minimum(rates, 0.5)  # any stage can last
        exits = self._entries + self.stages - 1
        moves = np.diag(rates[self._phase_of][:-1], k=1)
        moves[exits] = 0
        moves[np.ix_(exits, self._entries)] = rates[:, None] * self.following
        return moves + np.diag(np.maximum(1 - moves.sum(axis=1), 0))

    def _candidates(self) -> list[Trust]:
        """The trusts to try. Ties go to the first, which gives way to the model soonest."""
        pull = -np.log(self._moves.diagonal().min()) * self.sample_rate
        patience_s = {}
        for weight, surprise in product(_WEIGHTS, _SURPRISES):
            push = -weight * np.log(_FLOOR)
            if push >= _MIN_HOLD * pull and (wait_s := -np.log(surprise) / push) <= _MAX_PATIENCE_S:
                patience_s[Trust(weight, surprise)] = wait_s
        return sorted(patience_s, key=patience_s.__getitem__)

    def _evidence(self, probabilities: np.ndarray, trusts: Sequence[Trust]) -> np.ndarray:
        """(T, C, P): how well each phase explains each second, under each of C trusts."""
        likelihoods = probabilities @ np.transpose(self.confusion) + _FLOOR
        weights = [[trust.weight / self.sample_rate] for trust in trusts]
        return np.exp(weights * np.log(likelihoods)[:, None])

    def _surprises(self, trusts: Sequence[Trust]) -> np.ndarray:
        """(C, 1): the probability of a jump within a step."""
        return np.array([[trust.surprise / self.sample_rate] for trust in trusts])

    def _observe(self, expected: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        belief = expected * evidence.take(self._phase_of, axis=-1)
        return belief / belief.sum(axis=-1, keepdims=True)

    def _forward(self, evidence: np.ndarray, trusts: Sequence[Trust]) -> np.ndarray:
        """(T, C, S): the belief in each stage given the past, under each of C trusts."""
        surprises = self._surprises(trusts)
        beliefs = np.empty((len(evidence), len(trusts), len(self._phase_of)))
        expected = self.init_state()
        for second, seen in enumerate(evidence):
            beliefs[second] = self._observe(expected, seen)
            expected = beliefs[second] @ self._moves + surprises
        return beliefs

    def _add_future(
        self, beliefs: np.ndarray, evidence: np.ndarray, trusts: Sequence[Trust]
    ) -> None:
        """Weigh `beliefs`, in place, by how well each stage explains the later seconds."""
        surprises = self._surprises(trusts)
        future = np.ones(beliefs.shape[1:])
        for second in reversed(range(len(evidence))):
            beliefs[second] *= future
            future = self._observe(future, evidence[second]) @ self._moves.T + surprises

    def _by_phase(self, beliefs: np.ndarray) -> np.ndarray:
        totals = beliefs @ np.eye(len(self.stages))[self._phase_of]
        return totals / totals.sum(axis=-1, keepdims=True)

    def _judge(self, outputs: list[np.ndarray], truths: list[np.ndarray]) -> tuple[float, float]:
        """Accuracy, and the merit that tuning raises; both in percent."""
        names = list(map(str, range(len(truths))))
        labels, predictions = (dict(zip(names, side, strict=True)) for side in (truths, outputs))
        scores = strict_scores(labels, predictions, len(self.stages))
        accuracy = scores["accuracy"]["mean"]
        jaccard = scores["absent_phases_skipped"]["jaccard"]["mean"]
        change_rate = np.mean([_change_rate(predictions[name], labels[name]) for name in names])
        cost = _CHANGE_COST_S * self.sample_rate
        return accuracy, (accuracy + jaccard) / 2 - 100 * cost * change_rate

    def _checked(self, probabilities: np.ndarray) -> np.ndarray:
        array = np.asarray(probabilities)
        if array.ndim != 2 or array.shape[1] != len(self.stages):
            raise InputError(
                f"the workflow prior takes {len(self.stages)} probabilities a second, "
                f"not an array of shape {array.shape}"
            )
        if not ((array >= 0) & (array <= 1.001)).all():
            raise InputError(
                "the workflow prior takes probabilities from 0 to 1, not logits or NaN"
            )
        return array.astype(np.result_type(array, np.float32))


def _count_stages(durations: np.ndarray) -> int:
    """The length of chain whose spread of durations is nearest to the one that was seen."""
    if len(durations) < 2:
        return 1
    mean = durations.mean()
    # A chain of k stages has the variance mean² / k - mean. Few visits cannot show regularity.
    stages = round(mean**2 / (durations.var(ddof=1) + mean))
    return int(np.clip(stages, 1, min(_MAX_STAGES, len(durations), durations.min())))


def _confusion_shares(
    truths: list[np.ndarray], outputs: list[np.ndarray], num_phases: int
) -> list[list[float]]:
    truth, output = np.concatenate(truths), np.concatenate(outputs)
    seconds = confusion(truth[truth >= 0], output[truth >= 0], num_phases)
    # Halfway to a faultless model, so that a phase which validation missed can still be recognised.
    shares = seconds / np.maximum(seconds.sum(axis=1, keepdims=True), 1) + np.eye(num_phases)
    return (shares / shares.sum(axis=1, keepdims=True)).tolist()


def _change_rate(output: np.ndarray, truth: np.ndarray) -> float:
    """The changes of phase beyond those of the labels, per labelled step."""
    kept = truth >= 0
    made, needed = (int(np.count_nonzero(np.diff(side[kept]))) for side in (output, truth))
    return max(made - needed, 0) / int(kept.sum())
