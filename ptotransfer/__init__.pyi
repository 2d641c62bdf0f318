# The public names. Type checkers read this file, and so does __init__.py.
from ptotransfer.adaptation.bundle import Bundle as Bundle
from ptotransfer.adaptation.library import SourceLibrary as SourceLibrary
from ptotransfer.adaptation.run import transfer as transfer
from ptotransfer.adaptation.weights import source_weights as source_weights
from ptotransfer.datasets.bakery import bakery_table as bakery_table
from ptotransfer.distance.bound import adaptation_bound as adaptation_bound
from ptotransfer.distance.dataset import dataset_distance as dataset_distance
from ptotransfer.distance.model import model_distance as model_distance
from ptotransfer.distance.regret import transported_regret as transported_regret
from ptotransfer.distance.result import Distance as Distance
from ptotransfer.distance.sweep import weight_sweep as weight_sweep
from ptotransfer.distance.terms import weight_grid as weight_grid
from ptotransfer.errors import ConvergenceError as ConvergenceError
from ptotransfer.errors import InputError as InputError
from ptotransfer.experiments.backtest.run import backtest as backtest
from ptotransfer.experiments.drift.run import drift as drift
from ptotransfer.experiments.study.run import study as study
from ptotransfer.instances import Instances as Instances
from ptotransfer.models.predictors import MLP as MLP
from ptotransfer.monitoring.regret_estimate import estimate_regret as estimate_regret
from ptotransfer.problems.base import DecisionProblem as DecisionProblem
from ptotransfer.problems.battery import Battery as Battery
from ptotransfer.problems.cvxpy import CVXPYProblem as CVXPYProblem
from ptotransfer.problems.graph_path import GraphPath as GraphPath
from ptotransfer.problems.inventory import Inventory as Inventory
from ptotransfer.problems.knapsack import Knapsack as Knapsack
from ptotransfer.problems.linear_program import LinearProgram as LinearProgram
from ptotransfer.problems.newsvendor import Newsvendor as Newsvendor
from ptotransfer.problems.pyepo import PyEPOProblem as PyEPOProblem
from ptotransfer.problems.shortest_path import ShortestPath as ShortestPath
from ptotransfer.problems.topk import TopK as TopK
from ptotransfer.ranking.calibration import calibrate_weights as calibrate_weights
from ptotransfer.ranking.rank import rank_sources as rank_sources
from ptotransfer.ranking.result import Ranking as Ranking
from ptotransfer.training.callback.callback import (
    DecisionDistanceCallback as DecisionDistanceCallback,
)
from ptotransfer.training.data.bakery import BakeryDataModule as BakeryDataModule
from ptotransfer.training.data.homes import HomesDataModule as HomesDataModule
from ptotransfer.training.data.instances import InstancesDataModule as InstancesDataModule
from ptotransfer.training.data.inventory import InventoryDataModule as InventoryDataModule
from ptotransfer.training.data.table import TableDataModule as TableDataModule
from ptotransfer.training.data.topk import TopKDataModule as TopKDataModule
from ptotransfer.training.data.transfer import TransferDataModule as TransferDataModule
from ptotransfer.training.data.warcraft import WarcraftDataModule as WarcraftDataModule
from ptotransfer.training.finetuning import FineTuning as FineTuning
from ptotransfer.training.module import DecisionFocusedModule as DecisionFocusedModule
from ptotransfer.training.presets import InventoryModule as InventoryModule
from ptotransfer.training.presets import NewsvendorModule as NewsvendorModule
from ptotransfer.training.presets import TopKModule as TopKModule
from ptotransfer.training.presets import WarcraftModule as WarcraftModule

__version__: str
__all__: list[str]
