import runpy
from pathlib import Path


def test_example_hands_the_customer_over_without_asking_twice(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "support_team.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "billing > customer-17: I have refunded order 1042" in printed
    assert "billing > customer-42: Which order" in printed
    assert "handoff_accepted" in printed
    assert "Handoffs left after forgetting customer-17: 0" in printed
