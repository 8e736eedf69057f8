"""The names of the files in a run's folder."""

RESULTS_FILE = "results.csv"
HISTORY_FILE = "history.csv"
MANIFEST_FILE = "sweep.json"
SOURCES_FILE = "sources.json"
STUDY_FILE = "study.db"
OPTIMUM_FILE = "optimization_results.yaml"
VERDICT_FILE = "verdict.json"
REPORT_FILE = "report.html"
FIGURES = "figures"
TRIALS = "trials"
WINNER = "winner"
RECOMMENDED = "recommended"
GIVEN = "given"  # the data or function that `run_sweep` was given, in files named by their contents
ORIGIN_FILE = ".started_in"  # the working folder of the sweep's latest command

# In a trial's folder.
CONFIG_FILE = "config.yaml"
EXAMPLES_FILE = "examples.npz"
TRACEBACK_FILE = "traceback.txt"
OUTPUT_FILE = "output.txt"
FINISHED = "finished"  # a folder with the finished model's weights and inputs
# Likewise, and in WINNER and RECOMMENDED.
WEIGHTS_FILE = "weights.pt"
INPUTS_FILE = "inputs.json"
# In WINNER and RECOMMENDED: the config group that holds the model's config.
EXPERIMENT = "experiment"

# Only while a command runs.
TOKEN_FILE = ".controller"
TABLES_LOCK = ".tables.lock"
SWEEP_LOCK = ".sweep.lock"
REFERENCE_LOCK = ".reference.lock"
PRESENCE_PREFIX = ".running-"  # of a lock and a note for each command and trial

# A folder that has one of these and no manifest may be the user's own.
OWN_NAMES = (
    RESULTS_FILE,
    HISTORY_FILE,
    MANIFEST_FILE,
    SOURCES_FILE,
    STUDY_FILE,
    OPTIMUM_FILE,
    VERDICT_FILE,
    REPORT_FILE,
    FIGURES,
    TRIALS,
    WINNER,
    RECOMMENDED,
)
