from sptlab.cli import main

raise SystemExit(main())
