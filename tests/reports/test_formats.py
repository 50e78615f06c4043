import csv

from mmreswvl.reports import write_table


def test_names_stay_text_in_every_format(tmp_path):
    rows = [["=1+1", "80.1 ± 2.0"], ["[a]_b|<i>\n\\input{x}&%", "@x"]]
    write_table(tmp_path / "table.v2", ["Method", "F1 $"], rows, "50 % of #1")

    with (tmp_path / "table.v2.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "80.1 ± 2.0"], [rows[1][0], "'@x"]]
    markdown = (tmp_path / "table.v2.md").read_text(encoding="utf-8").splitlines()
    assert markdown[-1] == r"| \[a\]\_b\|\<i\> \\input{x}\&% | @x |"
    latex = (tmp_path / "table.v2.tex").read_text(encoding="utf-8").splitlines()
    assert r"\caption{50 \% of \#1}" in latex
    assert r"=1+1 & 80.1 $\pm$ 2.0 \\" in latex
    escaped = r"{[}a]\_b\textbar{}\textless{}i\textgreater{} \textbackslash{}input\{x\}\&\%"
    assert escaped + r" & @x \\" in latex
