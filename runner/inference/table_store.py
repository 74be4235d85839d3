from runner.inference.tables import build_table as table_for  # noqa: F401
