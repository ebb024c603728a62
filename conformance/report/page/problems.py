"""Each distinct problem once, with its cause and fix. None of it needs a script."""

from collections.abc import Iterator, Sequence
from itertools import chain

from ...plugins.phrases import counted
from ..baseline_wording import only_known, only_mended, only_new
from ..fleet import Group, by_check, group_problems, is_fleet
from ..fleet_names import fold_names
from ..grid import is_grid
from ..grid_wording import against, where_in
from ..model import Report
from ..wording import details, headline, place_in_file
from .markup import Markup, badge, element, labelled, section, show_button

# Of one check. The results have the rest.
MAX_PROBLEMS = 200
# So many are shown with their details.
_MOST_OPEN = 5
# In a longer list than this, each check has a few lines and its other problems are folded.
_LONG_LIST, _LINES_FOR_A_CHECK = 12, 3


def problem_sections(report: Report) -> Iterator[Markup]:
    listing = _Listing(report)
    groups = group_problems(only_new(report.runs) if report.baseline else report.runs)
    lines = listing.lines(groups, _MOST_OPEN) or [element("p.dim", "None.")]
    yield section("problems", "New problems" if report.baseline else "Problems", *lines)
    if not report.baseline:
        return
    if mended := group_problems(only_mended(report.runs)):
        yield section("mended", "Mended since the baseline", *listing.lines(mended, mended=True))
    if known := group_problems(only_known(report.runs)):
        yield section("known", "Known from the baseline", *listing.lines(known))


class _Listing:
    def __init__(self, report: Report) -> None:
        self._where = where_in(report)
        self._is_fleet = is_fleet(report)
        # A grid's places say this already.
        self._names_profile = not is_grid(report) and len({run.profile for run in report.runs if run.was_judged}) > 1

    def lines(self, groups: Sequence[Group], most_open: int = 0, mended: bool = False) -> list[Markup]:
        if len(groups) <= _LONG_LIST:
            return [self._problem(group, place < most_open, mended) for place, group in enumerate(groups)]
        lines = []
        for place, alike in enumerate(by_check(groups)):
            count = _LINES_FOR_A_CHECK if len(alike) > _LINES_FOR_A_CHECK + 1 else len(alike)
            lines.append(self._problem(alike[0], place < most_open, mended))
            lines += [self._problem(group, False, mended) for group in alike[1:count]]
            lines += [self._folded(alike[count:], mended)] if alike[count:] else []
        return lines

    def _problem(self, group: Group, is_open: bool, mended: bool) -> Markup:
        result, finding = group.result, group.result.finding
        rows = [("on", self._where(group))] if self._where else []
        rows += [("profile", against(group.runs))] if self._names_profile else []
        reach = ""
        if self._is_fleet:
            reach = counted(len(group.targets), "target") if len(group.targets) > 1 else group.targets[0]
        summary = element(
            "summary",
            badge("mended" if mended else result.status.value),
            " ",
            element(
                "span",
                *([badge("waived"), " "] if result.waived else []),
                *([element("span.place", place_in_file(finding)), " "] if finding.file else []),
                element("code", result.check),
                f" {headline(finding)} ",
                element("span.dim", f"on {reach}") if reach else "",
            ),
        )
        more = show_button("Compare targets", result.check, check=result.check) if self._is_fleet else ""
        return element(
            "details.problem", summary, labelled(rows + details(finding)), "" if mended else more, open=is_open
        )

    def _folded(self, groups: Sequence[Group], mended: bool) -> Markup:
        first = groups[0].result
        targets = list(dict.fromkeys(chain.from_iterable(group.targets for group in groups)))
        reach = f" on {counted(len(targets), 'target')}" if self._is_fleet else ""
        label = element("span", element("code", first.check), f" {len(groups)} more problems{reach}")
        lines = [self._problem(group, False, mended) for group in groups[:MAX_PROBLEMS]]
        if rest := groups[MAX_PROBLEMS:]:
            names = fold_names(each.result.finding.file or target for each in rest for target in each.targets)
            lines.append(element("p.dim", f"{len(rest)} more are not listed here. They are on {names}."))
        summary = element("summary", badge("mended" if mended else first.status.value), " ", label)
        return element("details.problem", summary, element("div.folded", *lines))
