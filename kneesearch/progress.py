"""Telling the user what is going on: bars in a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Self, TypeVar

import rich.progress
from rich.console import Console, RenderableType
from rich.text import Text

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 30
MOST_LINES = 12


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Bars(rich.progress.Progress):
    below = ""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        if self.below:
            yield Text(self.below)


class Progress:
    """Writes to standard error. Use it as a context, which keeps the bars live."""

    def __init__(self, quiet: bool = False):
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self._bars = Bars(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[left]}"),
            console=self.console,
            refresh_per_second=2,
            disable=quiet or not self.console.is_interactive,
        )
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._began: dict[str, tuple[float, float]] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def update(self, title: str, done: float, total: float) -> float | None:
        """Show how far the step `title` is. Returns its seconds left, at its pace from its first advance on."""
        now = time.monotonic()
        if title not in self._tasks:
            self._tasks[title] = self._bars.add_task(title, left="")
        elif done > 0:
            self._began.setdefault(title, (now, done))
        since, before = self._began.get(title, (now, done))
        seconds = (now - since) / (done - before) * (total - done) if before < done < total else None
        left = f"{duration(seconds)} left" if seconds else ""
        self._bars.update(self._tasks[title], completed=done, total=total, left=left)
        if self._bars.disable and left and now - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say("\n".join([f"{title}: {done / total:.0%}, {left}", self._bars.below]).rstrip())
        return seconds

    def show_activity(self, lines: list[str]) -> None:
        """What is going on just now: under the bars, or else with the next line of progress."""
        shown = [*lines[:MOST_LINES], *([f"and {len(lines) - MOST_LINES} more"] if lines[MOST_LINES:] else [])]
        self._bars.below = "\n".join(f"  {line}" for line in shown)

    def track(self, title: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            if done % 32 == 1 or done == total:
                self.update(title, done, total)
            yield item
