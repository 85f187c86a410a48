from chapters.cli import main

main(prog_name="chapters")
