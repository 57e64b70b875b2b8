"""The learned model: where states rarely repeat, similar ones stand in for each other."""
