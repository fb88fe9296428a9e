from docs import update_numerics


def test_the_tables_are_those_of_the_code():
    page = update_numerics.PAGE.read_text(encoding="utf-8")
    assert page == update_numerics.updated_page(), "run python docs/update_numerics.py"
