from fastols._wording import command_line_terms, option


def test_options_are_named_as_the_caller_types_them():
    def named():
        return option("by"), option("skip_rows", 2), option("date_format", "%d %b")

    with command_line_terms():
        assert named() == ("--by", "--skip-rows 2", "--date-format '%d %b'")
    assert named() == ("by=", "skip_rows=2", "date_format='%d %b'")
