from homotopy_ml.cli import main

main(prog_name="homotopy-ml")
