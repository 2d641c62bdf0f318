# Real sales: a store with four weeks of data learns its daily order from a year of the others'.
# Of the 33 stores that sold this product all year, it has the median sales in those four weeks.
format: 1
problem:
  class_path: ptotransfer.Newsvendor
  init_args: {underage: 4, overage: 1}  # a lost sale costs four times a leftover
model:
  class_path: ptotransfer.NewsvendorModule
  init_args: {hidden: [32], learning_rate: 0.01}
data:  # the new store: three weeks to train on, one to validate on, and half a year to test on
  class_path: ptotransfer.BakeryDataModule
  init_args: {store: 29, product: 101, train_size: 21, val_size: 7}
sources:  # each is the data above with these changes; the new store itself is left out
  store:
    each:
      store: [2, 3, 4, 17, 19, 20, 21, 24, 25, 26, 27, 28, 29, 30, 31, 33, 34, 35, 36, 37, 38, 40,
              41, 43, 44, 45, 46, 47, 48, 49, 50, 70, 71]
    train_size: 364
    val_size: 0
compare: true
trainer:
  max_epochs: 40
  accelerator: cpu
