.PHONY: types
types:
	flock /tmp/types.lock sh -c 'rm -rf build/typed && mkdir -p build/typed && cp -R bench build/typed && cp -R models explainers metrics reports build/typed/bench && cd build/typed && ../../.venv/bin/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p bench'
