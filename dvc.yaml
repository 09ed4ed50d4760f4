# Written by `subprofile upgrade`.
# `persist` keeps a stage's earlier files until the stage itself replaces them, whole.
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
      - demo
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
  ingest:
    desc: Read and check the table and every scan, and store the volumes on one 
      grid.
    cmd: subprofile stage ingest
    deps:
      - ${cohort.folder}
      - normalized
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
      - mask.file
      - maps.atlas
      - maps.atlas_labels
      - maps.own_patterns
    outs:
      - results/work/ingest:
          persist: true
      - results/quality.csv:
          persist: true
      - results/quality.html:
          persist: true
  plan:
    desc: Give each family its experiments, and only the settings that reach 
      them.
    cmd: subprofile stage plan
    deps:
      - results/work/ingest/people.npz
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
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
    outs:
      - results/work/plan
  masks:
    desc: Choose the voxels of each disease pattern.
    cmd: subprofile stage masks
    deps:
      - ${cohort.folder}
      - results/work/ingest
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - protocol
      - patterns
      - mask
      - volumes
      - validation.min_group
    outs:
      - results/work/masks
  scores:
    desc: Extract the masked voxels, and the Gram matrices that folds refit 
      SSM/PCA from.
    cmd: subprofile stage scores
    deps:
      - ${cohort.folder}
      - results/work/ingest
      - results/work/masks
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - maps.own_patterns
      - volumes
      - validation.min_group
    outs:
      - results/work/scores
  model:
    desc: Fit and test the portable model.
    cmd: subprofile stage model
    deps:
      - results/work/ingest
      - results/work/scores
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - protocol
      - seed
      - features
      - classifiers
      - covariates
      - components
      - gmlvq
      - svm
      - validation
      - tuning.folds
      - experiments
    outs:
      - results/work/model:
          persist: true
      - results/model:
          persist: true
  train:
    foreach:
      - within
      - center
      - pooled
      - transfer
    do:
      desc: Train and test one family of experiments.
      cmd: subprofile stage ${item}
      deps:
        - results/work/plan/${item}.json
        - results/work/scores
        - src/subprofile/cohort
        - src/subprofile/files
        - src/subprofile/images
        - src/subprofile/methods
        - src/subprofile/names.py
        - src/subprofile/pipeline
        - src/subprofile/provenance.py
        - src/subprofile/settings
        - src/subprofile/study
        - src/subprofile/tables
      outs:
        - results/work/${item}
  diagnostics:
    desc: Check the leading results' calibration and learning curves, and list 
      who was missed.
    cmd: subprofile stage diagnostics
    deps:
      - results/work/ingest
      - results/work/scores
      - results/work/within
      - results/work/center
      - results/work/pooled
      - results/work/transfer
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - primary
    outs:
      - results/work/diagnostics:
          persist: true
      - results/misclassified.csv:
          persist: true
  maps:
    desc: Turn patterns, group means and classifiers into brain images.
    cmd: subprofile stage maps
    deps:
      - ${cohort.folder}
      - results/work/ingest
      - results/work/scores
      - results/work/within/recipes.json
      - results/work/within/recipes.npz
      - results/work/center/recipes.json
      - results/work/center/recipes.npz
      - results/work/pooled/recipes.json
      - results/work/pooled/recipes.npz
      - results/work/transfer/recipes.json
      - results/work/transfer/recipes.npz
      - src/subprofile/cohort
      - src/subprofile/files
      - src/subprofile/images
      - src/subprofile/methods
      - src/subprofile/model
      - src/subprofile/names.py
      - src/subprofile/pipeline
      - src/subprofile/provenance.py
      - src/subprofile/settings
      - src/subprofile/study
      - src/subprofile/tables
    params:
      - maps
      - volumes
      - protocol
      - seed
      - features
      - classifiers
      - covariates
      - components
      - gmlvq
      - svm
      - validation
    outs:
      - results/work/maps:
          persist: true
      - results/maps:
          persist: true
  follow:
    desc: Score the projected people, list each scan's scores, and follow people
      over time.
    cmd: subprofile stage follow
    deps:
      - ${cohort.folder}
      - normalized
      - results/work/ingest
      - results/work/scores
      - results/work/maps/scores.parquet
      - results/model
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
      - table
      - project
      - volumes
      - protocol
      - seed
      - features
      - classifiers
      - covariates
      - components
      - gmlvq
      - svm
      - validation
    outs:
      - results/work/follow:
          persist: true
      - results/scores.csv:
          persist: true
  report:
    desc: Write the tables, the figures and the report.
    cmd: subprofile stage report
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
      - results/plots:
          persist: true
    metrics:
      - results/summary.json:
          persist: true
          cache: false
  track:
    desc: Log whatever MLflow lacks, as after a pull or when the store was 
      deleted.
    cmd: subprofile stage track
    deps:
      - results/metrics.csv
    always_changed: true
plots:
  - results/plots
