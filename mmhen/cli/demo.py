from mmhen.cli.builder import command_for
from mmhen.cli.console import say
from mmhen.cli.scores import print_scores
from mmhen.workflows.demo import DemoOptions, demo


@command_for(DemoOptions)
def command(options: DemoOptions) -> None:
    """Run the short route and the papers' route on simulated footage. It takes under ten minutes.

    \b
    Example:
      mmhen demo
    """
    done = demo.run(options)
    print_scores(done.scores)
    say("The footage is simulated, so these scores say nothing about real birds.")
    say(f"Wrote {done.folder}. From the papers' route, look at predictions.png and run/curves.png there.")
    say("Its reports are temperature/report.html and huddles/report.html.")
    if done.trial:
        results = done.trial / "results"
        say(f"The short route has made the report of a trial. Open it first: {results / 'report.html'}")
        say("The simulator marked the birds, named the clips and made the scans instead of a person.")
        say(f'To try the page yourself, run: mmhen review "{results}"')
    say("Next, with your own footage: mmhen teach birds --help")
