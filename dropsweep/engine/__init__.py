"""The one loop that joins trainers, searches, executors and storage, for single runs and every sweeper."""
