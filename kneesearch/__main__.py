from kneesearch.cli import main

main()
