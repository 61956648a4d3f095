from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.scores import print_scores
from mmhen.workflows.demo import DemoOptions, demo


@command_for(DemoOptions)
def command(options: DemoOptions) -> None:
    """Simulate footage of hens, then train, test, predict and write reports. It takes a few minutes.

    \b
    Example:
      mmhen demo
    """
    print_scores(demo.run(options).scores)
    say("The footage is simulated, so these scores say nothing about real birds.")
    say(f"Wrote {options.out}: look at predictions.png, predictions/overlays/cage.mp4 and run/curves.png.")
    say("The reports are preening/report.html, huddles/report.html and temperature/report.html.")
    say("Preening is measured from the simulator's own boxes; the other two use the trained model.")
    say("Next, with your own labels: mmhen prepare --help")
