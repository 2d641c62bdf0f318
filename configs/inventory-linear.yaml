# Inventory, generated, under the costs of Donti et al. No linear model fits the demand, so training
# on decisions pays: compare --model.loss mse.
format: 1
problem:
  class_path: ptotransfer.Inventory
  init_args: {c0: 10, q0: 2, cb: 30, qb: 14, ch: 10, qh: 2}
model:
  class_path: ptotransfer.InventoryModule
  init_args: {hidden: [], mse_weight: 0, learning_rate: 0.05}
data:
  class_path: ptotransfer.InventoryDataModule
  init_args: {shift_seed: 1}
targets:  # each is the data above with these changes
  moved_mean: {feature_mean: 0.5}
  shift_2: {shift_seed: 2}
  shift_4: {shift_seed: 4}
trainer:
  max_epochs: 40
  accelerator: cpu
