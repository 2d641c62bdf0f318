# Written by ptotransfer 0.1.0
format: 1
name: new-store
seed_everything: 0
problem:
  class_path: ptotransfer.Newsvendor
  init_args:
    underage: 4.0
    overage: 1.0
    pack: null
    capacity: null
model:
  class_path: ptotransfer.NewsvendorModule
  init_args:
    features: 13
    products: 1
    hidden:
    - 8
    loss: newsvendor_cost
    loss_args: null
    mse_weight: 0.0
    optimizer: adam
    learning_rate: 0.01
    weight_decay: 0.0
    milestones:
    - 0.6
    - 0.8
    init_from: null
    frozen: []
    seed: null
data:
  class_path: ptotransfer.BakeryDataModule
  init_args:
    store: 29
    product: 101
    cut: '2018-09-01'
    train_size: 21
    val_size: 7
    test_size: 28
    batch_size: 56
    seed: 0
targets: {}
sources:
  store:
    each:
      store:
      - 2
      - 28
      - 29
    train_size: 112
    val_size: 0
compare: true
transfer:
  weights: auto
  target_share: null
  val: 0.25
  by: auto
  unpack:
  - 0
  - 1
  epoch_size: null
  batch_size: null
  seed: 0
fine_tuning:
  start: null
  rate: null
  pull: 1.0
  frozen: []
  correction: null
  monitor: null
  enabled: true
trainer:
  accelerator: cpu
  max_epochs: 12
  enable_progress_bar: false
