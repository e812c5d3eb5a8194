"""The scikit-learn estimators. All that both sides share is here; an `Engine` supplies the arithmetic."""
