"""Targets against profiles and drivers: each cell's verdict and its cause."""

from collections.abc import Iterator

from ..grid import Cell, grid_of, is_grid
from ..grid_wording import cell_words, headings, shown_rows
from ..model import Report
from ..wording import headline
from .markup import Markup, badge, element, section, show_button


def verdicts_section(report: Report) -> Iterator[Markup]:
    if not is_grid(report):
        return
    grid = grid_of(report)
    rows, left_off = shown_rows(grid)
    titles = [", ".join(each) for each in headings(grid.columns)]
    top = element("tr", *(element("th", title, scope="col") for title in ["Target", *titles]))
    body = []
    for name, cells in rows:
        shown = (_cell(cell, title, is_one_target=name in grid.rows) for cell, title in zip(cells, titles))
        body.append(element("tr", element("th", name, scope="row"), *shown))
    table = element("table", element("thead", top), element("tbody", *body), aria_labelledby="verdicts-title")
    rest = element("p.dim", left_off) if left_off else ""
    yield section("verdicts", "Verdicts", element("div.wide", table, tabindex="0"), rest)


def _cell(cell: Cell | None, title: str, is_one_target: bool) -> Markup:
    # A narrow screen has no heading row, and shows the title in each cell.
    label = element("span.column", title, aria_hidden="true")
    if cell is None:
        return element("td", label, element("div.dim", "not asked"))
    verdict, words = cell_words(cell)
    parts = [badge(verdict.lower()), " ", element("span.dim" if verdict == "pass" else "code", words)]
    # A row that stands for several targets has only the check in common.
    if is_one_target and cell.cause:
        parts.append(element("p.cause", headline(cell.cause.finding)))
        run = cell.run
        parts.append(show_button("Details", f"{run.target}, {title}", target=run.target, against=run.against))
    return element(f"td.is-{cell.verdict}", label, element("div", *parts))
