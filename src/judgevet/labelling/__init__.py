"""Labelling: which rows to ask a person about, until a model that learnt from the answers is certified."""

from judgevet.labelling.desk import Task
from judgevet.labelling.session import Labelling
from judgevet.labelling.state import Progress

__all__ = ["Labelling", "Progress", "Task"]
