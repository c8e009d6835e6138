"""The verbs of the public API. Each one joins the layers below it."""
