FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# The default model needs no torch. Another gets the CPU build: the usual one brings GB of GPU libraries.
ARG EMBEDDING_MODEL=sentence-transformers/all-MiniLM-L6-v2
COPY constraints.txt /src/
RUN if [ "$EMBEDDING_MODEL" != sentence-transformers/all-MiniLM-L6-v2 ]; then \
        pip install uv \
        && uv pip install --system --no-cache -c /src/constraints.txt --torch-backend=cpu sentence-transformers \
        && pip uninstall --yes uv; \
    fi

COPY slim /src/slim
COPY graphmem /src/graphmem
RUN pip install -c /src/constraints.txt "/src/slim[server,arango,parquet]"

RUN useradd --create-home --uid 10001 graphmem
USER 10001
WORKDIR /home/graphmem

# The model is part of the image, so that a container starts without the network.
ENV GRAPHMEM_EMBEDDING_MODEL=$EMBEDDING_MODEL
RUN python -c "import sys; from graphmem.embedders.models import load_model; load_model(sys.argv[1])" "$EMBEDDING_MODEL"
ENV HF_HUB_OFFLINE=1

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["graphmem", "serve", "--host", "0.0.0.0", "--port", "8000"]
