import riskwise


def test_the_demo_takes_a_path_and_keeps_its_folder_out_of_the_report(tmp_path):
    report = tmp_path / "mine.html"

    riskwise.demo(report=report)

    page = report.read_text(encoding="utf-8")
    assert "mine.html" in page
    assert str(tmp_path) not in page
