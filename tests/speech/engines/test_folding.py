import pytest

from speechqueue.speech.engines.folding import MAX_WIDTH, height_for_upsampling


@pytest.mark.parametrize(
    "rates",
    [(8, 8, 4), (8, 8, 2, 2), (2, 2, 8, 5, 4, 3)],
    ids=["Piper medium", "Piper high", "Qwen3"],
)
def test_rows_fit_the_registers_and_hold_the_longest_tail_at_any_b(rates):
    for size in range(1, 129):
        columns = size
        for rate in rates:
            height = height_for_upsampling(columns, rate)
            width, spare = divmod(columns, height)
            assert (spare, width * rate <= MAX_WIDTH) == (0, True)
            assert height == 1 or width >= 72
            columns *= rate


def test_a_signal_that_fits_stays_in_one_row():
    assert [height_for_upsampling(columns, 8) for columns in (1, 1000, 1002)] == [1, 1, 2]
