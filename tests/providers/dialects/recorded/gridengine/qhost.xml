<?xml version='1.0'?>
<qhost xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qhost/qhost.xsd">
 <host name='global'>
   <hostvalue name='arch_string'>-</hostvalue>
   <hostvalue name='num_proc'>-</hostvalue>
   <hostvalue name='m_socket'>-</hostvalue>
   <hostvalue name='m_core'>-</hostvalue>
   <hostvalue name='m_thread'>-</hostvalue>
   <hostvalue name='mem_total'>-</hostvalue>
   <hostvalue name='mem_used'>-</hostvalue>
 </host>
 <host name='node1'>
   <hostvalue name='arch_string'>lx-amd64</hostvalue>
   <hostvalue name='num_proc'>2</hostvalue>
   <hostvalue name='m_socket'>1</hostvalue>
   <hostvalue name='m_core'>2</hostvalue>
   <hostvalue name='m_thread'>2</hostvalue>
   <hostvalue name='mem_total'>23.5G</hostvalue>
   <hostvalue name='mem_used'>414.0M</hostvalue>
   <resourcevalue name='arch' dominance='hl'>lx-amd64</resourcevalue>
   <resourcevalue name='num_proc' dominance='hl'>2.000000</resourcevalue>
   <resourcevalue name='mem_free' dominance='hl'>23.133G</resourcevalue>
   <resourcevalue name='mem_total' dominance='hl'>23.537G</resourcevalue>
   <resourcevalue name='mem_used' dominance='hl'>413.984M</resourcevalue>
   <resourcevalue name='cpu' dominance='hl'>75.100000</resourcevalue>
   <resourcevalue name='m_socket' dominance='hl'>1.000000</resourcevalue>
   <resourcevalue name='m_core' dominance='hl'>2.000000</resourcevalue>
   <resourcevalue name='m_thread' dominance='hl'>2.000000</resourcevalue>
   <resourcevalue name='gpu' dominance='hc'>1.000010</resourcevalue>
   <resourcevalue name='exclusive' dominance='hc'>1.000000</resourcevalue>
   <resourcevalue name='rack' dominance='hf'>r1</resourcevalue>
   <resourcevalue name='avx2' dominance='hf'>1.000000</resourcevalue>
   <resourcevalue name='h_vmem' dominance='hc'>16.000G</resourcevalue>
 <queue name='all.q'>
   <queuevalue qname='all.q' name='qtype_string'>BIP</queuevalue>
   <queuevalue qname='all.q' name='slots_used'>4</queuevalue>
   <queuevalue qname='all.q' name='slots'>8</queuevalue>
   <queuevalue qname='all.q' name='slots_resv'>0</queuevalue>
   <queuevalue qname='all.q' name='state_string'></queuevalue>
 </queue>
 </host>
</qhost>
