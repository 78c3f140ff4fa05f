from aal_dash.cli import main

main()
