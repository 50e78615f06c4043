"""From a user's recordings and spreadsheet to a config that is ready to train."""

from mmreswvl.onboarding.config_file import write_project
from mmreswvl.onboarding.recipes import RECIPES
from mmreswvl.onboarding.summary import describe
from mmreswvl.onboarding.survey import Survey, survey

__all__ = ["RECIPES", "Survey", "describe", "survey", "write_project"]
