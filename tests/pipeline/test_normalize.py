import pandas as pd

from subprofile.images.volumes import write_volume
from tests.commands import QUICK, call, cli, sets
from tests.normalize.heads import SIMULATOR, native
from tests.pipeline.outputs import metrics
from tests.pipeline.test_dvc import edit


def test_the_command_dvc_and_run_normalize_alike_and_go_on_after_a_failure(tmp_path):
    cli("init", tmp_path)
    (data := tmp_path / "data").mkdir()
    write_volume(data / "template.nii", SIMULATOR.mean, SIMULATOR.grid)
    for index in range(8):
        write_volume(data / f"{index}.nii", native(index).data, native(index).grid)
    (data / "8.nii").write_text("damaged")
    rows = [(f"p{n}", ["HC", "AD"][n % 2], f"{n}.nii", "yes" if n == 9 else "") for n in range(10)]
    table = pd.DataFrame(rows, columns=["participant_id", "diagnosis", "scan", "exclude"])
    table = table.assign(visit="baseline", years=0.5, MoCA=range(20, 30))
    table.to_csv(data / "participants.csv", index=False)

    first = ["data/participants.csv", "--template", "data/template.nii", "--out", "out/normalized"]
    assert "p8" in cli("normalize", *first, cwd=tmp_path, status=2).stderr
    carried = pd.read_csv(tmp_path / "out/normalized/participants.csv")
    pd.testing.assert_frame_equal(
        *(each[["visit", "years", "MoCA"]] for each in (carried, table[:9]))
    )
    options = sets(
        *QUICK, "validation.min_group=4", "normalize={enabled: true, template: data/template.nii}"
    )
    done = cli("run", "data/participants.csv", "--out", "out", *options, cwd=tmp_path)
    assert "kept from before: 8" in done.stderr
    assert "excluded in the table: 2" in done.stderr
    assert set(metrics(tmp_path / "out")["n"]) == {8}

    edit(
        tmp_path,
        cohort={"folder": "data"},
        validation={"min_group": 4},
        normalize={"enabled": True, "template": "data/template.nii"},
    )
    assert "dvc add data" in call("dvc", "repro", "scores", cwd=tmp_path).stderr
    assert (tmp_path / "results/quality.csv").read_bytes() == (
        tmp_path / "out/quality.csv"
    ).read_bytes()
