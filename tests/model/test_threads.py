import time

from subprofile.model.threads import in_threads


def test_results_keep_their_order_when_later_items_end_first():
    def slow_at_first(number):
        time.sleep(0.02 if number < 2 else 0)
        return -number

    assert list(in_threads(slow_at_first, range(20), 3)) == list(range(0, -20, -1))


def test_only_a_few_items_are_taken_ahead_of_the_reader():
    items = iter(range(100))
    assert next(in_threads(str, items, 2)) == "0"
    assert next(items) == 5
