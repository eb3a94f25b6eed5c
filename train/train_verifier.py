"""Run with `accelerate launch`; `--help` lists the flags."""

from fc_diffusers.cli.train_verifier import main

if __name__ == "__main__":
    main()
