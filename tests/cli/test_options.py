"""The options that commands share, and their help."""

import re

from typer.main import get_command
from typer.testing import CliRunner

from sparseshield.cli import app
from sparseshield.jobs.archive import ArchiveJob
from sparseshield.jobs.options import OPTIONS, JobOptions


def test_the_help_shows_the_defaults_that_a_job_really_has():
    policy = ArchiveJob(JobOptions()).policy
    for name, option in OPTIONS.items():
        if option.setting and getattr(policy, option.setting) is not None:
            assert getattr(policy, option.setting) == option.default, name


def test_run_and_backtest_have_a_flag_for_every_keyword():
    flags = {option.flag or f"--{name.replace('_', '-')}" for name, option in OPTIONS.items()}
    for command in "run", "backtest":
        assert flags <= set(CliRunner().invoke(app, [command, "--help"]).stdout.split())


def help_texts(command, name="sparseshield"):
    yield name, command.help
    for parameter in command.params:
        yield f"{name} {parameter.name}", parameter.help
    for inner_name, inner in getattr(command, "commands", {}).items():
        yield from help_texts(inner, f"{name} {inner_name}")


def test_every_help_text_is_a_sentence():
    sentence = re.compile(r"[A-Z]\S* \S+ .*\.(  \[default: .*\])?")
    assert [name for name, text in help_texts(get_command(app)) if not sentence.fullmatch(text or "")] == []
