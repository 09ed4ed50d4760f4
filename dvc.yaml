# Written by `subprofile upgrade`.
# `persist` keeps a stage's earlier files. It replaces only those that a change reaches, each whole.
stages:
  demo:
    desc: Simulate a cohort, unless cohort.folder names your own.
    cmd: subprofile stage demo
    deps:
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/names.py
      - src/subprofile/normalize
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/report
      - src/subprofile/settings
      - src/subprofile/simulate
      - src/subprofile/tables
    params:
      - cohort.folder
      - demo
    outs:
      - demo:
          cache: false
  normalize:
    desc: Register native-space scans to a template, if normalize.enabled.
    cmd: subprofile stage normalize
    deps:
      - ${cohort.folder}
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/names.py
      - src/subprofile/normalize
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/report
      - src/subprofile/settings
      - src/subprofile/simulate
      - src/subprofile/tables
    params:
      - cohort
      - normalize
      - table
      - volumes
    outs:
      - normalized:
          persist: true
  scores:
    desc: Read and check the cohort, choose the masks, and extract the scores.
    cmd: subprofile stage ingest masks scores
    deps:
      - ${cohort.folder}
      - normalized
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/normalize
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/report
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - cohort
      - table
      - project
      - volumes
      - quality
      - normalize
      - patterns
      - maps.atlas
      - maps.atlas_labels
      - maps.own_patterns
      - protocol
      - mask
      - validation.min_group
    outs:
      - results/work/ingest:
          persist: true
      - results/quality.csv:
          persist: true
      - results/quality.html:
          persist: true
      - results/work/masks:
          persist: true
      - results/work/scores:
          persist: true
  train:
    desc: Train and test the experiments and the portable model, and make the brain maps.
    cmd: subprofile stage plan model within center pooled transfer diagnostics maps follow
    deps:
      - ${cohort.folder}
      - normalized
      - results/work/ingest
      - results/work/scores
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/normalize
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - cohort
      - experiments
      - primary
      - protocol
      - seed
      - features
      - classifiers
      - covariates
      - components
      - gmlvq
      - svm
      - validation
      - tuning
      - harmonization
      - statistics
      - tracking
      - maps
      - volumes
      - table
      - project
    outs:
      - results/work/plan:
          persist: true
      - results/work/model:
          persist: true
      - results/model:
          persist: true
      - results/work/within:
          persist: true
      - results/work/center:
          persist: true
      - results/work/pooled:
          persist: true
      - results/work/transfer:
          persist: true
      - results/work/diagnostics:
          persist: true
      - results/misclassified.csv:
          persist: true
      - results/work/maps:
          persist: true
      - results/maps:
          persist: true
      - results/work/follow:
          persist: true
      - results/scores.csv:
          persist: true
  report:
    desc: Write the tables, the figures and the report.
    cmd: subprofile stage report plots
    deps:
      - results/work/ingest
      - results/work/plan/design.json
      - results/work/masks
      - results/work/within
      - results/work/center
      - results/work/pooled
      - results/work/transfer
      - results/work/diagnostics
      - results/work/maps
      - results/work/follow
      - results/maps
      - results/model
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/report
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    outs:
      - results/work/report:
          persist: true
      - results/report.html:
          persist: true
      - results/figures:
          persist: true
      - results/tables:
          persist: true
      - results/metrics.csv:
          persist: true
          cache: false
      - results/work/plots:
          persist: true
      - results/plots:
          persist: true
    metrics:
      - results/summary.json:
          persist: true
          cache: false
  track:
    desc: Log whatever MLflow lacks, as after a pull or when the store was deleted.
    cmd: subprofile stage track
    deps:
      - results/metrics.csv
    always_changed: true
plots:
  - results/plots
