"""Run with `accelerate launch`; `--help` lists the flags."""

from fc_diffusers.cli.train_ddpm import main

if __name__ == "__main__":
    main()
