"""The one loop that joins the planner, trainers, executors and storage, for every kind of run."""
