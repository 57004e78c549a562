from tanglewood._cli import main

raise SystemExit(main())
