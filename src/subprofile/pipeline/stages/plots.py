"""The `plots` stage of a DVC study: copies of the figures, named for `dvc plots`.

That command has only a picture's path for its title and its place.
"""

import re
import shutil
from pathlib import Path

from subprofile.files.workspace import Workspace, read_json
from subprofile.settings.joined import Settings


def plots(workspace: Workspace, _: Settings) -> None:
    workspace.start("plots")
    figures, folder = workspace.results("report") / "figures", workspace.results("plots") / "plots"
    folder.mkdir()
    for number, figure in enumerate(read_json(workspace.work("report") / "figures.json"), 1):
        # Titles hold users' labels, and DVC puts paths into its page as they are.
        title = " ".join(re.findall(r"[\w,-]+", figure["title"]))[:60]
        name = f"{number:02d} {title}{Path(figure['file']).suffix}"
        shutil.copyfile(figures / figure["file"], folder / name)
