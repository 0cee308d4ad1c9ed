"""Times Skiff beside other engines. `python -m bench --help` lists the commands."""
