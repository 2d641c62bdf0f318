# Top-K, generated, with four features an item. No linear model fits the cubic utility, so training
# on decisions pays: compare --model.loss mse.
format: 1
problem:
  class_path: ptotransfer.TopK
  init_args: {k: 1}
model:
  class_path: ptotransfer.TopKModule
data:
  class_path: ptotransfer.TopKDataModule
  init_args: {gamma: 0.55, features: 4}
targets:  # each is the data above with these changes
  gamma_0.0: {gamma: 0.0}
  gamma_0.8: {gamma: 0.8}
  gamma_1.2: {gamma: 1.2}
trainer:
  max_epochs: 25
  accelerator: cpu
