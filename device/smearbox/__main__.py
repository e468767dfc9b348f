from smearbox.cli import main

main(prog_name="smearbox")
