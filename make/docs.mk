# The manual as a site in build/docs, with the API reference and the tutorials.
.PHONY: docs
test-all: docs

# Sphinx would keep a tutorial's old output, and pass over the warnings of an unchanged page.
docs: build $(VENV)/docs.group
	rm -rf build/docs build/doctrees docs/api docs/tutorials
	$(BIN)/sphinx-build --quiet --fail-on-warning --nitpicky --conf-dir docs/site \
	  --doctree-dir build/doctrees docs build/docs
	@echo 'Open build/docs/index.html'
