"""Every command with its summary, by task. A command such as `teach birds` is in the module `teach_birds`."""

TASKS = {
    "The short route, from video to a behaviour report": {
        "teach birds": "Make a model that finds your birds, from about ten marks.",
        "teach behaviours": "Make a classifier of behaviour from short clips.",
        "analyze": "Measure behaviour in video, and write tables and a report.",
        "review": "Open the page for marks, clips, zones and scans.",
        "demo": "See this route and the papers' route on simulated footage.",
    },
    "Measuring and checking": {
        "recordings": "Show which camera each file is from, and when it starts.",
        "temperature": "Measure each bird's surface temperature, and raise alerts.",
        "predict": "Find and outline the birds in images, folders or video.",
        "classify": "Name the behaviour in each short clip of one animal.",
        "agree": "Compare an analysis with a person's scoring.",
    },
    "Training a model from your own labels": {
        "frames": "Pick the frames of a video that are worth labelling.",
        "convert": "Convert labels from one format to another.",
        "prepare": "Check labels, split them by groups, and write a data set.",
        "audit": "Find leaks between the splits of a data set.",
        "train": "Train a model on a prepared data set.",
        "test": "Score a model on the test split, with 95% intervals.",
        "export": "Write a model as one file that runs without PyTorch.",
    },
    "Comparing models, as the papers do": {
        "reproduce": "Train and test the rows of a paper's tables on your data.",
        "compare": "Compare runs and results in one table, with figures.",
        "score": "Score another model's results on a data set.",
        "explain": "Show which parts of an image a model uses, with Grad-CAM.",
        "benchmark": "Measure a model's speed and memory on this machine.",
    },
}
COMMANDS = {name: summary for commands in TASKS.values() for name, summary in commands.items()}
