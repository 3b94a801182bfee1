# By its installed name, so that worker processes can import what they are sent.
from facepeak.train.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
