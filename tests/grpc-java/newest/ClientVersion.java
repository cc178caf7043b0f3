package fixture;

final class ClientVersion {
    static final String NAME = "gRPC Java 5.2.2";

    private ClientVersion() {}
}
