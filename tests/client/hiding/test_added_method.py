"""A method that hides links is one class, and one line in the registry."""

import veilmine
from veilmine.hiding import methods
from veilmine.hiding.methods.registry import METHODS, Method

SOURCE = """
from veilmine.hiding.methods.to_chance import LinkThinning

class Announced(LinkThinning):
    def thin_to_chance(self, mined):
        print("thinning")
        super().thin_to_chance(mined)
"""


def test_a_subclass_of_link_thinning_is_run_and_checked(tmp_path, monkeypatch, capsys):
    (tmp_path / "announced.py").write_text(SOURCE)
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    monkeypatch.setitem(
        METHODS, "announced", Method("announced", link_thinning="announced:Announced")
    )
    sales = [["Mocha", "Flan"]] * 80 + [["Juice", "Wrap"]] * 320
    report = veilmine.hide(sales, ["Flan => Mocha"], tmp_path / "shared.csv", method="announced")
    assert (capsys.readouterr().out, report.method) == ("thinning\n", "announced")
    assert report.outcomes[0].before.found
    assert not report.outcomes[0].after.found
