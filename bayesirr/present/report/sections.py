"""One result as one section of the page."""

from dataclasses import dataclass, replace
from typing import Any

from bayesirr.common.result import Result
from bayesirr.present.report.figures import Picture, pictures
from bayesirr.present.report.tables import PageTable
from bayesirr.present.report.wording import Wording
from bayesirr.present.view import Story, anonymous, story_of

_COUNTS = ["n_ratings", "n_reviews", "disagreements", "n_good", "n_poor"]


@dataclass(frozen=True)
class Section:
    """Every text is in the page's words. `number` is its place among the results given."""

    number: int
    heading: str
    story: Story
    alert: str
    figures: list[tuple[dict[str, Picture], str]]
    tables: list[PageTable]
    notes: list[str]
    facts: dict[str, str]

    @classmethod
    def of(cls, number: int, heading: str | None, result: Result, wording: Wording) -> "Section":
        """The user's `heading` replaces the story's question."""
        if wording.hide_names:
            result = anonymous(result)
        story = story_of(result)
        printout = result.printout()
        say = wording.prose
        tables = printout.tables if story.tables is None else story.tables
        if wording.hide_names:
            # With the list of assignments, a rater's counts would give away who they are.
            tables = {name: x.drop(columns=_COUNTS, errors="ignore") for name, x in tables.items()}
        story = replace(
            story,
            explanation=say(story.explanation),
            finding=say(story.finding or printout.reading),
            methods=say(story.methods),
            awards={
                wording.label(panel): [(wording.label(item), say(mark)) for item, mark in items]
                for panel, items in story.awards.items()
            },
        )
        return cls(
            number,
            wording.label(heading) if heading else say(story.question),
            story,
            result.alert,
            [(pictures(result, kind, wording), say(text)) for kind, text in story.figures.items()],
            [PageTable.of(caption, table, wording) for caption, table in tables.items()],
            wording.each(note.replace("`", "") for note in printout.notes),
            {say(name): say(text) for name, text in printout.facts.items()},
        )

    def for_script(self, wording: Wording) -> dict[str, Any]:
        """What the page's script needs. All of it is worked out here."""
        explanations = [
            [
                wording.prose(x.paragraph),
                [[wording.prose(s), f"{v:,.2f}"] for s, v in x.steps.items()],
            ]
            for x in self.story.explanations
        ]
        ranges = {
            keep: [row | {"text": wording.prose(row["text"])} for row in rows]
            for keep, rows in self.story.ranges.items()
        }
        tables = [{"order": table.order, "csv": table.csv} for table in self.tables]
        return {"tables": tables, "explanations": explanations, "ranges": ranges}
