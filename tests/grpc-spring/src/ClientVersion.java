package fixture;

final class ClientVersion {
    static final String NAME = "gRPC Spring starter 2.3.1";

    private ClientVersion() {}
}
