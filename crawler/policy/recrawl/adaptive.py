"""The default policy."""

from crawler.policy.recrawl.history import History, Visit, is_list_page


class Adaptive:
    """Doubles the interval of an unchanged page and halves that of a changed one."""

    def plan(self, history: History, visit: Visit) -> float:
        if visit.changed is None or not history.interval:
            return visit.intervals.clamp(visit.intervals.initial)
        factor = 0.5 if visit.changed else 2.0
        if is_list_page(history):
            # A late visit to a list also delays, or misses, every page that it announces.
            factor /= 2
        return visit.intervals.clamp(history.interval * factor)
