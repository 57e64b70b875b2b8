from graphql import print_schema

from graphmem.server.schema import schema

if __name__ == "__main__":
    print(print_schema(schema))
