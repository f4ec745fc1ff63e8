from speechqueue.jobs.watching.failures import FailureGroup, group_failures


def test_errors_that_differ_only_in_particulars_are_one_cause():
    errors = [
        "segment 1 of 3: the audio is silent",
        "SNR -3.5 dB is below the 40 dB asked for",
        "the audio is silent",
        "segment 2 of 9: SNR 12.0 dB is below the 40 dB asked for",
        "SNR 7 dB is below the 30 dB asked for",
        "the voice can't say 'ж'",
        "the voice can't say \"it's\"",
        "engine rk3588 failed after 5 attempts",
    ]
    assert group_failures(errors) == [
        FailureGroup("SNR … dB is below the … dB asked for", 3, "dB is below the"),
        FailureGroup("the audio is silent", 2, "the audio is silent"),
        FailureGroup("the voice can't say …", 2, "the voice can't say"),
        FailureGroup(errors[-1], 1, errors[-1]),
    ]
