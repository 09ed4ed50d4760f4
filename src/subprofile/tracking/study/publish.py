"""Publishing a whole study: each result, its model, and one run that sums it up."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from subprofile.model.folder import read_files
from subprofile.study.finished import FinishedStudy
from subprofile.study.verdicts.findings import Findings
from subprofile.tracking import experiments
from subprofile.tracking.backend import Store
from subprofile.tracking.model.run import ModelFacts, log_model
from subprofile.tracking.publishing import Publisher
from subprofile.tracking.records import SIMULATED, CohortDataset, RunRecord, markdown_table, plain
from subprofile.tracking.study.artifacts import table
from subprofile.tracking.study.runs import HEADLINE, ResultRuns, flattened

_MEANS = {"auc": "AUC", "auc_matched": "AUC at one age", "balanced_accuracy": "Balanced accuracy"}
_FILES = ("report.html", "metrics.csv", "summary.json")


def publish_study(
    store: Store,
    prefix: str,
    study: FinishedStudy,
    folder: Path,
    matrices: Mapping[str, np.ndarray],
) -> int:
    """Log what the store lacks of the study in `folder`, and return how many runs that was."""
    origin = next(iter(study.families.values()))
    people = int(study.counts.to_numpy().sum())
    dataset = CohortDataset.of(origin.data[:16], people, origin.simulated)
    maker = ResultRuns(study, dataset, matrices)
    families = {name: runs for name in study.families if (runs := maker.of_family(name))}
    keys = [record.key for records in families.values() for record in records]
    name = hashlib.sha256("".join(keys).encode()).hexdigest()[:8]
    model = ModelFacts(read_files(folder)) if study.card and study.card["available"] else None
    added, pages = 0, dict[str, str]()
    with store.connect() as connection:
        if store.database:
            experiments.describe_default(connection)
        summaries = Publisher(connection, prefix, experiments.STUDIES)
        for family, records in families.items():
            publisher = Publisher(connection, prefix, family)
            publisher.publish(_marked(records, name))
            pages[family] = _add_means_view(publisher, name, study.classifiers)
            added += publisher.added
        if model:
            publisher = Publisher(connection, prefix, experiments.MODEL)
            log_model(publisher, model)
            added += publisher.added
        summaries.publish([_summary(study, name, folder, dataset, model, pages)])
    return added + summaries.added


def _marked(records: list[RunRecord], name: str) -> list[RunRecord]:
    """Studies can share a run, so a headline run has a tag for each study that it is part of."""
    return [
        replace(each, links={f"study_{name}": HEADLINE}) if each.tags["role"] == HEADLINE else each
        for each in records
    ]


def _add_means_view(publisher: Publisher, name: str, classifiers: list[str]) -> str:
    """A list of this study's headline runs, averaged by classifier. Returns its address."""
    state = experiments.LAYOUT | {"searchFilter": f"tags.study_{name} = '{HEADLINE}'"}
    state["groupsExpanded"] = {f"param.classifier.{each}": False for each in classifiers}
    by_classifier = [{"mode": "param", "groupByData": "classifier"}]
    state["groupBy"] = {"aggregateFunction": "average", "groupByKeys": by_classifier}
    tag = experiments.view_tag(name, f"Means of study {name}", state)
    experiments.add_missing_tags(publisher.connection, publisher.experiment, tag)
    return experiments.view_address(publisher.id, name)


def _summary(
    study: FinishedStudy,
    name: str,
    folder: Path,
    dataset: CohortDataset,
    model: ModelFacts | None,
    pages: dict[str, str],
) -> RunRecord:
    origin, answers = next(iter(study.families.values())), Findings(study).answers()
    means = study.overview.reset_index().to_dict("records")
    metrics = {
        f"{row['family']}.{row['classifier']}.{metric}": row[metric]
        for row in means
        for metric in _MEANS
    }
    files = {each: (folder / each).read_bytes() for each in _FILES if (folder / each).is_file()}
    files["means.csv"] = table(means[0], (row.values() for row in means))
    tags: dict[str, object] = {f"answer.{key}": each.word for key, each in answers.items()}
    tags |= {"study": name, "data_digest": dataset.digest, "code_digest": origin.code[:16]}
    tags["simulated"] = origin.simulated
    tags["report_digest"] = hashlib.sha256(files.get("report.html", b"")).hexdigest()[:16]
    head = ["Family", "Classifier", "Experiments", *_MEANS.values(), "Verdict"]
    rows = [
        [
            f"[{row['family']}]({pages[str(row['family'])]})",
            *(plain(row[key]) for key in ("classifier", "experiments")),
            *(f"{row[metric]:.3f}".replace("nan", "-") for metric in _MEANS),
            plain(row["verdict"]),
        ]
        for row in means
    ]
    paragraphs = [
        f"**{SIMULATED}**" if origin.simulated else "",
        *(f"**{each.question}** {plain(each.headline)}" for each in answers.values()),
        f"Means over experiments, on the {plain(study.lead_features)} features, untuned and "
        "unharmonized. Each family leads to its runs. The report is under Artifacts.",
        markdown_table([head, *rows]),
    ]
    if model:
        metrics |= {f"model.{key}": value for key, value in model.headline_metrics().items()}
        tags["model_checksum"] = model.checksum
        paragraphs.append(plain(f"The final model is {model.name}."))
    diagnoses = ", ".join(map(str, study.counts.columns))
    return RunRecord(
        f"study {name}: {diagnoses} in {dataset.name}. Told apart? {answers['diagnosis'].headline}",
        "\n\n".join(filter(None, paragraphs)),
        _settings(study),
        tags,
        metrics,
        files=lambda: files,
        dataset=dataset,
    )


def _settings(study: FinishedStudy) -> dict[str, object]:
    """Each family saved only the tuning and harmonization that reached it."""
    each = [settings.model_dump(mode="json") for settings in study.settings.values()]
    joined = each[-1]
    for key in ("tuning", "harmonization"):
        sections = [settings[key] for settings in each if settings[key]["families"]]
        families = [family for section in sections for family in section["families"]]
        joined[key] = (sections[0] if sections else joined[key]) | {"families": families}
    return flattened(joined) | {
        "experiments": len(study.order),
        "mask.threshold": study.masks.get("threshold"),
        "patterns": json.dumps(study.masks.get("patterns"), ensure_ascii=False),
        "maps.bootstraps": study.maps.get("bootstraps"),
    }
