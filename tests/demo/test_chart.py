from driftline.cli.views.chart import Line, chart


def drawn(across, lines, width, height):
    return [row.plain for row in chart(across, lines, width, height)]


def test_a_solid_line_is_unbroken_and_a_dotted_one_has_a_dot_a_cell():
    lines = [Line([0, 0], "", dotted=True), Line([1, 1], "", dotted=False)]
    assert drawn([0, 1], lines, 3, 2) == ["⠉⠉⠉", "⢀⢀⢀"]


def test_a_dip_narrower_than_a_dot_is_drawn_to_its_depth():
    across = [n / 1000 for n in range(1001)]
    heights = [float(n != 503) for n in range(1001)]
    assert drawn(across, [Line(heights, "", dotted=False)], 5, 2)[1].strip() in ("⡇", "⢸")


def test_a_line_has_a_gap_where_it_has_no_value():
    across, heights = [n / 5 for n in range(6)], [1, 1, float("nan"), float("nan"), 1, 1]
    assert drawn(across, [Line(heights, "", dotted=False)], 3, 1) == ["⠉ ⠉"]
