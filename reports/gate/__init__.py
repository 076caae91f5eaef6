"""The regression gate: pairs two runs and says whether explanations got worse."""
