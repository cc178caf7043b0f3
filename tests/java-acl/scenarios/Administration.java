package scenarios;

import static fixture.Checks.PATIENCE_MILLIS;
import static fixture.Checks.assertContains;
import static fixture.Checks.assertLacks;
import static fixture.Checks.assertRefused;
import static fixture.Checks.assertRow;
import static fixture.Codes.NO_PERMISSION;
import static fixture.Codes.SYSTEM_ERROR;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import fixture.Cluster;
import fixture.Differs;
import fixture.Feature;
import fixture.GuardedScenario;
import java.util.List;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.Test;

/** mqadmin's commands, and the admin client that the dashboard uses. */
@Feature("acl")
class Administration extends GuardedScenario {
    @Test
    void aUserIsCreatedChangedAndDeleted() throws Exception {
        assertRow(mqadmin("getUser -u %s", user), user, PASSWORD, "Normal", "enable");
        succeed("updateUser -u %s -p other", user);
        succeed("updateUser -u %s -t Super", user);
        assertRow(mqadmin("listUser -f %s", user), user, "other", "Super", "enable");
        assertRefused(NO_PERMISSION, () -> mqadmin("createUser -u %s -p again", user));
        succeed("deleteUser -u %s", user);
        assertNull(admin(ROOT).getUser(broker, user));
        assertRefused(NO_PERMISSION, () -> mqadmin("updateUser -u %s -p gone", user));
    }

    @Test
    void anAclIsCreatedListedAndDeleted() throws Exception {
        String subject = "User:" + user;
        DefaultMQAdminExt admin = admin(ROOT);
        assertNull(admin.getAcl(broker, subject));
        allow("topic:a*,Group:b", "pub,Sub");
        assertRow(mqadmin("getAcl -s %s", subject), subject, "Custom", "Topic:a*", "[Pub,", "Sub]");
        var entries = admin.listAcl(broker, user, "Group").get(0).getPolicies().get(0).getEntries();
        assertEquals(List.of("Group:b"), entries.stream().map(it -> it.getResource()).toList());
        succeed("deleteAcl -s %s -r Group:b", subject);
        String listed = mqadmin("listAcl -s %s", subject);
        assertContains(listed, "Topic:a*");
        assertLacks(listed, "Group:b");
        succeed("deleteAcl -s %s", subject);
        assertNull(admin.getAcl(broker, subject));
        assertRefused(NO_PERMISSION, () -> admin.deleteAcl(broker, subject, null));
        assertRefused(NO_PERMISSION, () -> admin.getAcl(broker, "User:nobody"));
        assertRefused(NO_PERMISSION, () -> mqadmin("createAcl -s User:nobody -r Topic:a -a Pub -d Allow"));
        assertRefused(NO_PERMISSION, () -> mqadmin("createAcl -s %s -r Topic:a -a Pub -d Maybe", subject));
    }

    @Test
    void aNormalUserCannotTouchASuperUser() throws Exception {
        DefaultMQAdminExt admin = admin(own);
        assertRefused(NO_PERMISSION, () -> admin.listUser(broker, ""));
        allow("Cluster:" + Cluster.NAME, "Update");
        admin.createUser(broker, user + "-friend", PASSWORD, "Normal");
        assertRefused(SYSTEM_ERROR, () -> admin.createUser(broker, user + "-boss", PASSWORD, "Super"));
        assertRefused(NO_PERMISSION, () -> admin.updateUser(broker, "root", "mine", null, null));
        assertRefused(NO_PERMISSION, () -> admin.deleteUser(broker, "root"));
    }

    @Differs("RocketMQ shows passwords to whoever may read users")
    @Test
    void onlyASuperUserSeesPasswords() throws Exception {
        allow("Cluster:" + Cluster.NAME, "Get");
        assertEquals(Cluster.IS_MINIMQ ? null : ROOT_PASSWORD, admin(own).getUser(broker, "root").getPassword());
    }

    private DefaultMQAdminExt admin(RPCHook signer) throws Exception {
        DefaultMQAdminExt admin = configure(new DefaultMQAdminExt(signer, PATIENCE_MILLIS));
        cleanUps.add(admin::shutdown);
        admin.start();
        return admin;
    }
}
